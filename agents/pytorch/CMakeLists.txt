janus_adapter(pytorch allocations.c arguments.c callback.c collectives.c library.c redirect.c rehearsal.c
  schemas.c trial.c)
set_target_properties(janus_pytorch PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${JANUS_IPO})
# PyTorch's allocator throws through our frames when memory runs out.
target_compile_options(janus_pytorch PRIVATE -fexceptions)
