<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pytest tests">
  <testsuite name="recqual" errors="2" failures="2" skipped="4" tests="12" time="12.198" timestamp="2026-12-27T12:39:09+00:00" hostname="bench">
    <properties>
      <property name="verdict" value="failed" />
      <property name="reason" value="Of 12 checks: 2 failed, 2 could not be made, 4 passed, 4 skipped." />
      <property name="run_id" value="20261227-123909-6ff5" />
    </properties>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-a@1x1]" time="2.503">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-a@2x2]" time="2.583">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-wrong@1x1]" time="1.614">
      <properties>
        <property name="verdict" value="failed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="wrong" />
      </properties>
      <failure message="wd_dcn: wrong@1x1 gives other scores than reference.py&#10;  at batch 2, 2 of 2 values of `score` are wrong; the worst is 0.752525, not 0.652525 (rtol 0.001, atol 1e-07)&#10;  reproduce: pytest -m parity --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k &quot;scores_match_the_reference and usual&quot;">wd_dcn: wrong@1x1 gives other scores than reference.py
  at batch 2, 2 of 2 values of `score` are wrong; the worst is 0.752525, not 0.652525 (rtol 0.001, atol 1e-07)
  reproduce: pytest -m parity --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k "scores_match_the_reference and usual"</failure>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-wrong@2x2]" time="1.602">
      <properties>
        <property name="verdict" value="failed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="wrong" />
      </properties>
      <failure message="wd_dcn: wrong@2x2 gives other scores than reference.py&#10;  at batch 2, 2 of 2 values of `score` are wrong; the worst is 0.752525, not 0.652525 (rtol 0.001, atol 1e-07)&#10;  reproduce: pytest -m parity --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k &quot;scores_match_the_reference and usual&quot;">wd_dcn: wrong@2x2 gives other scores than reference.py
  at batch 2, 2 of 2 values of `score` are wrong; the worst is 0.752525, not 0.652525 (rtol 0.001, atol 1e-07)
  reproduce: pytest -m parity --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k "scores_match_the_reference and usual"</failure>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-a@1x1]" time="0.001">
      <properties>
        <property name="verdict" value="skipped" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
      <skipped type="pytest.skip" message="the mode states no evidence of being active">qualification/test_parity.py:0: the mode states no evidence of being active</skipped>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-a@2x2]" time="0.001">
      <properties>
        <property name="verdict" value="skipped" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
      <skipped type="pytest.skip" message="the mode states no evidence of being active">qualification/test_parity.py:0: the mode states no evidence of being active</skipped>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-wrong@1x1]" time="0.001">
      <properties>
        <property name="verdict" value="skipped" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="wrong" />
      </properties>
      <skipped type="pytest.skip" message="the mode states no evidence of being active">qualification/test_parity.py:0: the mode states no evidence of being active</skipped>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-wrong@2x2]" time="0.001">
      <properties>
        <property name="verdict" value="skipped" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="wrong" />
      </properties>
      <skipped type="pytest.skip" message="the mode states no evidence of being active">qualification/test_parity.py:0: the mode states no evidence of being active</skipped>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-a@1x1-20qps]" time="3.109">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-a@2x2-20qps]" time="0.002">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="a" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-wrong@1x1-20qps]" time="0.002">
      <properties>
        <property name="verdict" value="error" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="wrong" />
      </properties>
      <error message="failed on setup with &quot;wd_dcn: wrong@1x1 was not measured: its scores are wrong&#10;  reproduce: pytest -m serving --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k &quot;every_request_succeeds and usual and 20qps&quot;&quot;">wd_dcn: wrong@1x1 was not measured: its scores are wrong
  reproduce: pytest -m serving --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k "every_request_succeeds and usual and 20qps"</error>
    </testcase>
    <testcase classname="qualification.test_serving" name="test_every_request_succeeds[wd_dcn-usual-wrong@2x2-20qps]" time="0.002">
      <properties>
        <property name="verdict" value="error" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="wrong" />
      </properties>
      <error message="failed on setup with &quot;wd_dcn: wrong@2x2 was not measured: its scores are wrong&#10;  reproduce: pytest -m serving --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k &quot;every_request_succeeds and usual and 20qps&quot;&quot;">wd_dcn: wrong@2x2 was not measured: its scores are wrong
  reproduce: pytest -m serving --model wd_dcn --mode a,wrong --threads 1x1,2x2 --instances 2 --qps 20 --batch 2 --duration 0.5 --warmup 0 --timeout-ms 20000 --repeat 1 --retries 0 --host-name bench -k "every_request_succeeds and usual and 20qps"</error>
    </testcase>
  </testsuite>
</testsuites>
