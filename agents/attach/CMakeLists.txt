janus_adapter(attach attach.c adapters.c python.c)
