cmake_minimum_required(VERSION 3.25)
project(recon VERSION 0.1.0 LANGUAGES C CXX)

option(RECON_BUILD_TESTS "Build the tests and benchmarks" ON)
# Only with the compiler that CI uses: another's new warning must not stop a user's build.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  set(is_ci_compiler ON)
endif()
option(RECON_WERROR "Treat warnings as errors" ${is_ci_compiler})
set(RECON_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/folders.cmake)
include(cmake/proto.cmake)

# Each library may use only those named before it.
recon_library(recon_engine "base;engine"
  PUBLIC recon_proto fmt::fmt recon_abseil PkgConfig::xxhash PkgConfig::gmpxx PkgConfig::icu)
target_link_libraries(recon_engine PRIVATE ${compression_LINK_LIBRARIES})
# An event passes through most of these files, so they are compiled, and inlined, as one.
set_target_properties(recon_engine PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
# Links must be the same on every machine, and a fused multiplication rounds otherwise.
target_compile_options(recon_engine PRIVATE -ffp-contract=off)
if(NOT RECON_SANITIZE)
  target_compile_options(recon_engine PRIVATE $<$<CONFIG:Release>:-O3>)
  # g++ would otherwise use up its allowance for inlining before it reaches the smallest functions.
  target_compile_options(recon_engine PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=150>)
endif()
recon_library(recon_formats formats
  PUBLIC recon_engine simdjson::simdjson PkgConfig::yaml_cpp nlohmann_json::nlohmann_json)
# RE2 and curl are only linked: their compiler options would not fit the shared precompiled header.
target_link_libraries(recon_formats
  PRIVATE ${re2_LIBRARY} ${curl_LINK_LIBRARIES} PkgConfig::compression PkgConfig::documents
    OpenSSL::Crypto)
recon_library(recon_match match PUBLIC recon_formats)
recon_library(recon_persistence persistence PUBLIC recon_formats PkgConfig::lmdb)
recon_library(recon_cluster "runtime;cluster" PUBLIC recon_persistence recon_nats OpenSSL::SSL)
recon_library(recon_feeds feeds PUBLIC recon_cluster PkgConfig::sources)
recon_library(recon_actors actors PUBLIC recon_cluster recon_caf)
recon_library(recon_telemetry telemetry PUBLIC recon_cluster PkgConfig::prometheus)
recon_library(recon_app app EXCLUDE "/app/cli/main\\.cpp$"
  PUBLIC recon_match recon_feeds recon_actors recon_telemetry CLI11::CLI11 Boost::headers PkgConfig::curl
  PkgConfig::cjose)
recon_embed(recon_app app/web)
target_compile_definitions(recon_app PUBLIC RECON_VERSION="${PROJECT_VERSION}")

recon_share_precompiled_header(
  recon_engine recon_formats recon_match recon_cluster recon_actors recon_app)

recon_executable(recon app/cli/main.cpp LINK recon_app)
include(cmake/fuzz.cmake)
include(cmake/package.cmake)

if(RECON_BUILD_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
