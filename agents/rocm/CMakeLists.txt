janus_adapter(rocm
  tracing.c sdk.c calls.c functions.c pending.c records.c allocations.c devices.c symbols.c roctx.c
  awaited.c)
set_target_properties(janus_rocm PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${JANUS_IPO})

# Apart, because it is loaded globally, where the adapter's entry point would summon the SDK.
janus_adapter(rocm_forwarder forwarder.c)
