add_executable(janus_loader main.c process.c safe_point.c thread.c x86_64.c aarch64.c)
install(TARGETS janus_loader DESTINATION ${JANUS_AGENTS})
