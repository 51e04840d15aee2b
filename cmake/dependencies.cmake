# Finds the libraries. scripts/build installs them.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Protobuf REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)

if(simdjson_VERSION VERSION_LESS 3.0 OR simdjson_VERSION VERSION_GREATER_EQUAL 3.13)
  message(FATAL_ERROR "formats/json/index.cpp uses an internal class of simdjson 3.0 to 3.12, "
    "and this is ${simdjson_VERSION}. Use one of those, or widen this check and run the tests.")
endif()

pkg_check_modules(cjose REQUIRED IMPORTED_TARGET cjose)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(gmpxx REQUIRED IMPORTED_TARGET gmpxx)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)
pkg_check_modules(lmdb REQUIRED IMPORTED_TARGET lmdb)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET libzstd snappy zlib)
pkg_check_modules(documents REQUIRED IMPORTED_TARGET expat libzip)
pkg_check_modules(sources REQUIRED IMPORTED_TARGET libpq rdkafka)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(yaml_cpp REQUIRED IMPORTED_TARGET yaml-cpp)
# On Debian 13 pkg-config takes over a minute to walk from RE2 through Abseil.
find_library(re2_LIBRARY re2 REQUIRED)

add_library(recon_abseil INTERFACE)
target_link_libraries(recon_abseil INTERFACE
  absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::hash
  absl::inlined_vector absl::int128 absl::node_hash_map absl::strings absl::time)

# Wraps a library that has no usable CMake package in the target recon_NAME.
function(recon_wrap name headers)
  add_library(recon_${name} INTERFACE)
  target_include_directories(recon_${name} SYSTEM INTERFACE ${headers})
  target_link_libraries(recon_${name} INTERFACE ${ARGN} Threads::Threads)
endfunction()

find_path(caf_INCLUDE_DIR caf/all.hpp REQUIRED)
find_library(caf_LIBRARY caf_core REQUIRED)
recon_wrap(caf ${caf_INCLUDE_DIR} ${caf_LIBRARY})

# Where scripts/fetch-nats leaves its work, for every preset.
set(RECON_DEPS ${PROJECT_SOURCE_DIR}/build/deps)

set(nats_header ${RECON_DEPS}/nats.c/include/nats/nats.h)
if(EXISTS ${nats_header})
  file(STRINGS ${nats_header} nats_is_patched REGEX "^natsConnection_Adopt")
endif()
if(NOT nats_is_patched)
  message(FATAL_ERROR
    "${RECON_DEPS}/nats.c has no nats.c with scripts/lib/nats.c.patch. Run scripts/fetch-nats.")
endif()
recon_wrap(nats ${RECON_DEPS}/nats.c/include ${RECON_DEPS}/nats.c/lib/libnats_static.a OpenSSL::SSL)

# recon looks for nats-server beside itself, so the other presets get a link to the release one.
set(fetched_server ${PROJECT_SOURCE_DIR}/build/nats-server)
if(EXISTS ${fetched_server} AND NOT EXISTS ${PROJECT_BINARY_DIR}/nats-server)
  file(CREATE_LINK ${fetched_server} ${PROJECT_BINARY_DIR}/nats-server SYMBOLIC)
endif()
