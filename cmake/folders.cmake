# Turns folders into targets. Sources are globbed, so a new file needs no edit here.

function(recon_sources result pattern exclude)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${pattern})
  if(exclude)
    list(FILTER sources EXCLUDE REGEX "${exclude}")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# recon_library(NAME FOLDER [EXCLUDE regex] PUBLIC libraries...)
function(recon_library name folder)
  cmake_parse_arguments(arg "" EXCLUDE PUBLIC ${ARGN})
  recon_sources(sources ${folder}/*.cpp "${arg_EXCLUDE}")
  if(NOT sources)
    # A folder may hold only headers, but CMake wants a source for each library.
    set(sources ${PROJECT_BINARY_DIR}/generated/empty.cpp)
    file(CONFIGURE OUTPUT ${sources} CONTENT "")
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC})
endfunction()

# recon_executable(NAME PATTERN [EXCLUDE regex] LINK libraries...), if any file matches.
function(recon_executable name pattern)
  cmake_parse_arguments(arg "" EXCLUDE LINK ${ARGN})
  recon_sources(sources ${pattern} "${arg_EXCLUDE}")
  if(sources)
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE ${arg_LINK})
  endif()
endfunction()
