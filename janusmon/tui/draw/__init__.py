"""Lines of styled text, and the bars, charts and tables made of them."""
