<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pytest tests">
  <testsuite name="recqual" errors="0" failures="0" skipped="0" tests="3" time="176.049" timestamp="2026-12-25T06:15:20+00:00" hostname="vm">
    <properties>
      <property name="verdict" value="qualified" />
      <property name="reason" value="Of 3 checks: 3 passed." />
      <property name="run_id" value="20261225-061520-8d21" />
    </properties>
    <testcase classname="qualification.test_parity" name="test_scores_match_the_reference[wd_dcn-usual-baseline]" time="60.122">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_parity" name="test_the_mode_was_active[wd_dcn-usual-baseline]" time="0.009">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
    <testcase classname="qualification.test_capacity" name="test_the_capacity_is_confirmed[wd_dcn-usual-baseline]" time="114.474">
      <properties>
        <property name="verdict" value="passed" />
        <property name="host" value="vm" />
        <property name="model" value="wd_dcn" />
        <property name="case" value="usual" />
        <property name="mode" value="baseline" />
      </properties>
    </testcase>
  </testsuite>
</testsuites>
