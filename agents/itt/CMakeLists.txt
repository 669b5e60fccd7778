janus_adapter(itt itt.c)
