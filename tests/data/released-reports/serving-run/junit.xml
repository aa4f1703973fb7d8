<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pytest tests">
  <testsuite name="recqual" errors="0" failures="0" skipped="2" tests="18" time="118.893" timestamp="2026-12-25T07:03:06+00:00" hostname="vm">
    <properties>
      <property name="verdict" value="inconclusive" />
      <property name="reason" value="Of 18 checks: 2 inconclusive, 16 passed." />
      <property name="run_id" value="20261225-070306-0188" />
    </properties>
    <testcase classname="qualification.test_signature" name="test_the_only_signature_is_serving_default[wd_dcn]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_ops" name="test_op_count[wd_dcn-SparseSegmentMean]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_ops" name="test_op_count[wd_dcn-SparseReshape]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_ops" name="test_op_count[wd_dcn-SparseToDense]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_ops" name="test_op_count[wd_dcn-SparseTensorDenseMatMul]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_ops" name="test_op_count[wd_dcn-BatchMatMulV2]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_ops" name="test_op_count[wd_dcn-MatMul]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_ops" name="test_op_count[wd_dcn-BiasAdd]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-baseline]" time="19.332">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-dnn]" time="20.231">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="dnn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-baseline]" time="0.004">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-dnn]" time="0.003">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="dnn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-baseline-20qps]" time="59.989">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-dnn-20qps]" time="0.004">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="dnn" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_p99_meets_the_bound[wd_dcn-usual-baseline-20qps]" time="0.003">
      <properties>
        <property name="verdict" value="inconclusive" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
      <skipped type="pytest.skip" message="inconclusive: wd_dcn: baseline at 20 QPS: p99 ≤ 500 ms (from --slo-p99-ms) is not settled: 0 of 30 requests were over it or failed&#10;  About 429 more requests would settle it: --duration 8.&#10;  reproduce: pytest -m serving --model wd_dcn --mode baseline,dnn --qps 20 --batch 4 --duration 0.5 --warmup 0.1 --timeout-ms 20000 --repeat 3 --traces 3 --slo-p99-ms 500 -k &quot;p99_meets_the_bound and usual and baseline and 20qps&quot;">qualification/test_serving.py:0: inconclusive: wd_dcn: baseline at 20 QPS: p99 ≤ 500 ms (from --slo-p99-ms) is not settled: 0 of 30 requests were over it or failed
  About 429 more requests would settle it: --duration 8.
  reproduce: pytest -m serving --model wd_dcn --mode baseline,dnn --qps 20 --batch 4 --duration 0.5 --warmup 0.1 --timeout-ms 20000 --repeat 3 --traces 3 --slo-p99-ms 500 -k "p99_meets_the_bound and usual and baseline and 20qps"</skipped>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_p99_meets_the_bound[wd_dcn-usual-dnn-20qps]" time="0.003">
      <properties>
        <property name="verdict" value="inconclusive" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="dnn" />
      </properties>
      <skipped type="pytest.skip" message="inconclusive: wd_dcn: dnn at 20 QPS: p99 ≤ 500 ms (from --slo-p99-ms) is not settled: 0 of 30 requests were over it or failed&#10;  About 429 more requests would settle it: --duration 8.&#10;  reproduce: pytest -m serving --model wd_dcn --mode baseline,dnn --qps 20 --batch 4 --duration 0.5 --warmup 0.1 --timeout-ms 20000 --repeat 3 --traces 3 --slo-p99-ms 500 -k &quot;p99_meets_the_bound and usual and dnn and 20qps&quot;">qualification/test_serving.py:0: inconclusive: wd_dcn: dnn at 20 QPS: p99 ≤ 500 ms (from --slo-p99-ms) is not settled: 0 of 30 requests were over it or failed
  About 429 more requests would settle it: --duration 8.
  reproduce: pytest -m serving --model wd_dcn --mode baseline,dnn --qps 20 --batch 4 --duration 0.5 --warmup 0.1 --timeout-ms 20000 --repeat 3 --traces 3 --slo-p99-ms 500 -k "p99_meets_the_bound and usual and dnn and 20qps"</skipped>
    </testcase>
    <testcase classname="qualification.test_timeline" name="test_the_timeline_shows_time_by_op[wd_dcn-usual-baseline]" time="0.004">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_timeline" name="test_the_timeline_shows_time_by_op[wd_dcn-usual-dnn]" time="0.077">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="dnn" />
      </properties>
    </testcase>
  </testsuite>
</testsuites>
