janus_adapter(opencl layer.c queues.c commands.c enqueues.c calls.c usm.c)
