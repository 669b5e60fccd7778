"""Names and other text of users: demangled, shortened, and made safe to show."""
