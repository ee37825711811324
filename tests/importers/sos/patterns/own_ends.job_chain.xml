<?xml version="1.0" encoding="ISO-8859-1"?>
<job_chain title="An end for each failure">
  <job_chain_node state="fetch" job="step" next_state="convert" error_state="fetch_error"/>
  <job_chain_node state="convert" job="step" next_state="load" error_state="convert_error"/>
  <job_chain_node state="load" job="step" next_state="success" error_state="load_error"/>
  <job_chain_node state="success"/>
  <job_chain_node state="fetch_error"/>
  <job_chain_node state="convert_error"/>
  <job_chain_node state="load_error"/>
</job_chain>
