<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pytest tests">
  <testsuite name="recqual" errors="0" failures="1" skipped="1" tests="4" time="42.144" timestamp="2026-12-27T12:37:51+00:00" hostname="bench">
    <properties>
      <property name="verdict" value="failed" />
      <property name="reason" value="Of 4 checks: 1 failed, 1 inconclusive, 2 passed." />
      <property name="run_id" value="20261227-123751-9127" />
    </properties>
    <testcase classname="qualification.test_profile" name="test_the_profile_counts[wd_dcn-usual-baseline]" time="4.390">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_profile" name="test_accuracy_beats_chance[wd_dcn-usual-baseline]" time="5.091">
      <properties>
        <property name="verdict" value="failed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
      <failure message="wd_dcn: baseline: the AUC of `score` is 0.414 (95%: 0.397 to 0.431), no better than chance (0.5)&#10;  reproduce: pytest -m profile --model wd_dcn --repeat 3 --profile-batches 1,8 --profile-repeats 20 --profile-duration 0.3 --variants int8 --host-name bench -k &quot;accuracy_beats_chance and usual and baseline&quot;">wd_dcn: baseline: the AUC of `score` is 0.414 (95%: 0.397 to 0.431), no better than chance (0.5)
  reproduce: pytest -m profile --model wd_dcn --repeat 3 --profile-batches 1,8 --profile-repeats 20 --profile-duration 0.3 --variants int8 --host-name bench -k "accuracy_beats_chance and usual and baseline"</failure>
    </testcase>
    <testcase classname="qualification.test_compression" name="test_the_variant_is_measured[wd_dcn-usual-int8-baseline]" time="22.540">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_compression" name="test_the_loss_is_within_the_limits[wd_dcn-usual-int8-baseline]" time="0.059">
      <properties>
        <property name="verdict" value="inconclusive" />
        <property name="host" value="bench" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
      <skipped type="pytest.skip" message="inconclusive: wd_dcn: int8: the original may have no accuracy to lose: the AUC of `score` is 0.414 (95%: 0.397 to 0.431), no better than chance (0.5)&#10;  reproduce: pytest -m compression --model wd_dcn --repeat 3 --profile-batches 1,8 --profile-repeats 20 --profile-duration 0.3 --variants int8 --host-name bench -k &quot;the_loss_is_within_the_limits and usual and int8 and baseline&quot;">qualification/test_compression.py:0: inconclusive: wd_dcn: int8: the original may have no accuracy to lose: the AUC of `score` is 0.414 (95%: 0.397 to 0.431), no better than chance (0.5)
  reproduce: pytest -m compression --model wd_dcn --repeat 3 --profile-batches 1,8 --profile-repeats 20 --profile-duration 0.3 --variants int8 --host-name bench -k "the_loss_is_within_the_limits and usual and int8 and baseline"</skipped>
    </testcase>
  </testsuite>
</testsuites>
