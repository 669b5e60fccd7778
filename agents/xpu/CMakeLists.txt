janus_adapter(xpu tracing.c reader.c buffers.c records.c calls.c launches.c devices.c library.c)
    set_property(TARGET janus_xpu PROPERTY INTERPROCEDURAL_OPTIMIZATION ${JANUS_IPO})
