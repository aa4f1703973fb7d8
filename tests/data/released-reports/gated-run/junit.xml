<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pytest tests">
  <testsuite name="recqual" errors="0" failures="2" skipped="3" tests="9" time="14.588" timestamp="2026-12-27T12:38:47+00:00" hostname="bench">
    <properties>
      <property name="verdict" value="failed" />
      <property name="reason" value="Of 9 checks: 2 failed, 1 inconclusive, 4 passed, 2 skipped." />
      <property name="run_id" value="20261227-123847-1de3" />
    </properties>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-a]" time="1.748">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-b]" time="2.406">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="b" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-a]" time="0.002">
      <properties>
        <property name="verdict" value="skipped" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
      <skipped type="pytest.skip" message="the mode states no evidence of being active">qualification/test_parity.py:0: the mode states no evidence of being active</skipped>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-b]" time="0.001">
      <properties>
        <property name="verdict" value="skipped" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="b" />
      </properties>
      <skipped type="pytest.skip" message="the mode states no evidence of being active">qualification/test_parity.py:0: the mode states no evidence of being active</skipped>
    </testcase>
    <testcase classname="qualification.test_baseline_run" name="test_against_the_baseline_run[wd_dcn-usual-a-20qps]" time="4.745">
      <properties>
        <property name="verdict" value="inconclusive" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
      <skipped type="pytest.skip" message="inconclusive: wd_dcn: a at 20 QPS: CPU per record is 0.996 times that of run 20261227-123835-0075 (95%: 0.905 to 1.096); it may be at most 5% worse.&#10;  The interval is too wide; about --repeat 6 in both runs would settle it.&#10;  reproduce: pytest -m serving --model wd_dcn --mode a,b --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 3 --retries 0 --gate not_worse --baseline-run accepted --host-name bench -k &quot;against_the_baseline_run and usual and a and 20qps&quot;">qualification/test_baseline_run.py:0: inconclusive: wd_dcn: a at 20 QPS: CPU per record is 0.996 times that of run 20261227-123835-0075 (95%: 0.905 to 1.096); it may be at most 5% worse.
  The interval is too wide; about --repeat 6 in both runs would settle it.
  reproduce: pytest -m serving --model wd_dcn --mode a,b --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 3 --retries 0 --gate not_worse --baseline-run accepted --host-name bench -k "against_the_baseline_run and usual and a and 20qps"</skipped>
    </testcase>
    <testcase classname="qualification.test_baseline_run" name="test_against_the_baseline_run[wd_dcn-usual-b-20qps]" time="0.003">
      <properties>
        <property name="verdict" value="failed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="b" />
      </properties>
      <failure message="wd_dcn: b at 20 QPS: CPU per record is 2.731 times that of run 20261227-123835-0075 (95%: 2.681 to 2.782); it may be at most 5% worse.&#10;  reproduce: pytest -m serving --model wd_dcn --mode a,b --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 3 --retries 0 --gate not_worse --baseline-run accepted --host-name bench -k &quot;against_the_baseline_run and usual and b and 20qps&quot;">wd_dcn: b at 20 QPS: CPU per record is 2.731 times that of run 20261227-123835-0075 (95%: 2.681 to 2.782); it may be at most 5% worse.
  reproduce: pytest -m serving --model wd_dcn --mode a,b --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 3 --retries 0 --gate not_worse --baseline-run accepted --host-name bench -k "against_the_baseline_run and usual and b and 20qps"</failure>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-a-20qps]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-b-20qps]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="b" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_the_mode_passes_the_gate[wd_dcn-usual-b-20qps]" time="0.002">
      <properties>
        <property name="verdict" value="failed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="b" />
      </properties>
      <failure message="wd_dcn: b must be at most 5% worse than a in CPU per record: the ratio is 2.753 (95%: 2.621 to 2.892)&#10;  reproduce: pytest -m serving --model wd_dcn --mode a,b --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 3 --retries 0 --gate not_worse --baseline-run accepted --host-name bench -k &quot;the_mode_passes_the_gate and usual and b and 20qps&quot;">wd_dcn: b must be at most 5% worse than a in CPU per record: the ratio is 2.753 (95%: 2.621 to 2.892)
  reproduce: pytest -m serving --model wd_dcn --mode a,b --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 3 --retries 0 --gate not_worse --baseline-run accepted --host-name bench -k "the_mode_passes_the_gate and usual and b and 20qps"</failure>
    </testcase>
  </testsuite>
</testsuites>
