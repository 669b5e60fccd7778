// A second module of the program in cases.cpp, with a control block of its own.
#include <janus_warp.cuh>

void kernel_in_another_file() { JANUS_SECTION("elsewhere"); }
