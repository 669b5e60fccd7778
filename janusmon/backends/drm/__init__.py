"""AMD's and Intel's cards, as the kernel's Direct Rendering Manager shows them in files."""
