<?xml version="1.0" encoding="ISO-8859-1"?>
<job_chain title="Split and sync">
  <job_chain_node state="a1" job="step" next_state="split" error_state="error"/>
  <job_chain_node state="split" job="split" next_state="sync" error_state="error"/>
  <job_chain_node state="b1" job="step" next_state="b2" error_state="error"/>
  <job_chain_node state="b2" job="step" next_state="sync" error_state="error"/>
  <job_chain_node state="c1" job="step" next_state="c2" error_state="error"/>
  <job_chain_node state="c2" job="step" next_state="sync" error_state="sync"/>
  <job_chain_node state="sync" job="sync" next_state="a2" error_state="error"/>
  <job_chain_node state="a2" job="step" next_state="success" error_state="error"/>
  <job_chain_node state="success"/>
  <job_chain_node state="error"/>
</job_chain>
