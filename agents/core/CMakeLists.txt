# The number in the name is the version of janus.h: a wheel cannot hold the usual symbolic links.
add_library(janus1 SHARED region.c table.c run.c entries.c threads.c rings.c open.c schedule.c
  pausing.c)
set_target_properties(janus1 PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${JANUS_IPO})
target_include_directories(janus1 PUBLIC .)
target_link_libraries(janus1 PRIVATE Threads::Threads)
install(TARGETS janus1 DESTINATION ${JANUS_AGENTS})
