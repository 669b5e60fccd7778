Python_add_library(_native MODULE WITH_SOABI USE_SABI 3.11 module.c span.c forward.c arguments.c)
target_link_libraries(_native PRIVATE janus1 ${CMAKE_DL_LIBS})
target_include_directories(_native SYSTEM PRIVATE "${NVIDIA_HEADERS}")
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/_agents")
install(TARGETS _native DESTINATION janusmon)
install(DIRECTORY hook DESTINATION ${JANUS_AGENTS} FILES_MATCHING PATTERN "*.py"
  PATTERN __pycache__ EXCLUDE)

janus_adapter(sampler sampler.c)
target_link_libraries(janus_sampler PRIVATE Python::SABIModule)

janus_adapter(causes causes.c)
target_link_libraries(janus_causes PRIVATE Python::SABIModule)

janus_adapter(modules modules.c)
target_link_libraries(janus_modules PRIVATE Python::SABIModule)
