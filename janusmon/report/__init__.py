"""Reports: what to say is a `document.Report`, and each format is a renderer of one."""
