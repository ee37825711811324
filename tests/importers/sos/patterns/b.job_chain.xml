<?xml version="1.0" encoding="ISO-8859-1"?>
<job_chain title="The first nested chain">
  <job_chain_node state="b1" job="step" next_state="b2" error_state="error"/>
  <job_chain_node state="b2" job="step" next_state="success" error_state="error"/>
  <job_chain_node state="success"/>
  <job_chain_node state="error"/>
</job_chain>
