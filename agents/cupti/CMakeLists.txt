janus_adapter(cupti
  tracing.c library.c flusher.c buffers.c records.c calls.c functions.c submissions.c
  devices.c streams.c symbols.c waits.c)
