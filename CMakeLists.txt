cmake_minimum_required(VERSION 3.26)
project(janusmon LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
option(JANUS_WERROR "Treat warnings as errors" OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${JANUS_WERROR}>:-Werror>)
# Each event crosses several files and libraries, mostly with cold caches.
add_compile_options(-fno-plt -fno-semantic-interposition)
include(CheckIPOSupported)
check_ipo_supported(RESULT JANUS_IPO LANGUAGES C)
# Threads and exit handlers outlive any dlclose.
add_link_options(-Wl,-z,nodelete)

find_package(Threads REQUIRED)
find_package(Python COMPONENTS Interpreter Development.SABIModule)
if(NOT Python_FOUND)
  message(FATAL_ERROR "Python's headers are missing. On Debian or Ubuntu, install python3-dev.")
endif()
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
    "from importlib.metadata import distribution as d; print(d('nvidia-nvtx').locate_file('nvidia/cu13/include'), end='')"
  OUTPUT_VARIABLE NVIDIA_HEADERS
  COMMAND_ERROR_IS_FATAL ANY)

set(JANUS_AGENTS janusmon/_agents)

# Builds libjanus_NAME.so, which reaches the process's one core through its soname.
function(janus_adapter name)
  add_library(janus_${name} MODULE ${ARGN})
  target_link_libraries(janus_${name} PRIVATE janus1 Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(janus_${name} SYSTEM PRIVATE "${NVIDIA_HEADERS}")
  install(TARGETS janus_${name} DESTINATION ${JANUS_AGENTS})
endfunction()

file(GLOB lists CONFIGURE_DEPENDS agents/*/CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()

install(DIRECTORY themes/ DESTINATION janusmon/_themes)
