# Part of the core, so that the C header, the Python extension and the adapters share one copy.
target_sources(janus1 PRIVATE annotate.c operators.c)
target_include_directories(janus1 PUBLIC .)
