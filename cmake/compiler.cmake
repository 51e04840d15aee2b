# Language, warnings, optimisation and the linker, the same for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra)
# Leaving members out of a designated initializer is how options are written here.
add_compile_options(-Wno-missing-field-initializers)
# g++ takes the sources of a folder's unit for headers.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports an overlap inside std::string for a plain "text" + string.
  add_compile_options(-Wno-restrict)
endif()
if(RECON_WERROR)
  add_compile_options(-Werror)
endif()

if(RECON_SANITIZE)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=${RECON_SANITIZE}
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RECON_SANITIZE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld RECON_HAVE_lld)
if(RECON_HAVE_lld)
  add_link_options(-fuse-ld=lld)
endif()
add_link_options(LINKER:--as-needed)
