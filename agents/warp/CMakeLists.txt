janus_adapter(warp attach.c driver.c drain.c channel.c timebase.c)
install(FILES janus_warp.cuh DESTINATION ${JANUS_AGENTS}/include)
