# The tests, the chaos runner and the benchmarks.

find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

recon_library(recon_test_support tests/support PUBLIC recon_engine)
target_compile_definitions(recon_test_support PUBLIC
  RECON_SOURCE_DIR="${PROJECT_SOURCE_DIR}" RECON_BUILD_DIR="${PROJECT_BINARY_DIR}")
recon_library(recon_fakes tests/simulation/fakes PUBLIC recon_actors)
recon_library(recon_harness tests/system/harness PUBLIC recon_cluster recon_test_support PkgConfig::sources)

# Test bodies are long and run once, so optimising them costs more time than it saves.
if(NOT RECON_SANITIZE)
  set(test_options -O0)
endif()

set(case_seconds 600)
if(RECON_SANITIZE)
  set(case_seconds 3600)
endif()

# One precompiled header serves every test. It holds no library's header but GoogleTest's, so the
# definitions that differ between the tests do not invalidate it.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/test_pch.cpp CONTENT "")
add_library(recon_test_pch OBJECT ${PROJECT_BINARY_DIR}/generated/test_pch.cpp)
target_link_libraries(recon_test_pch PRIVATE GTest::gmock Threads::Threads)
target_compile_options(recon_test_pch PRIVATE ${test_options})
target_precompile_headers(recon_test_pch PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <algorithm> <chrono> <filesystem> <fstream> <functional> <map>
  <optional> <random> <set> <string> <thread> <vector>)

# recon_test(FOLDER libraries...) makes FOLDER_test. CTest runs each case as a process of its own,
# labelled FOLDER, so slow cases spread over the cores.
function(recon_test folder)
  set(name ${folder}_test)
  recon_executable(${name} tests/${folder}/*.cpp
    EXCLUDE "/tests/(simulation/fakes/|system/harness/|chaos/parts/|chaos/main)"
    LINK ${ARGN} recon_test_support GTest::gmock_main)
  if(TARGET ${name})
    target_compile_options(${name} PRIVATE ${test_options})
    target_precompile_headers(${name} REUSE_FROM recon_test_pch)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
      TEST_PREFIX ${folder}. PROPERTIES LABELS ${folder} TIMEOUT ${case_seconds})
  endif()
endfunction()

# Slowest first, so that a parallel run does not end on one long test.
recon_test(system recon_harness)
recon_test(simulation recon_fakes)
recon_test(app recon_app)
recon_test(actors recon_app)
recon_test(feeds recon_feeds)
recon_test(telemetry recon_telemetry)
recon_test(cluster recon_fakes)
recon_test(persistence recon_persistence)
recon_test(formats recon_formats)
recon_test(engine recon_engine)
recon_test(base recon_engine)

recon_library(recon_chaos_parts tests/chaos/parts PUBLIC recon_harness)
target_compile_options(recon_chaos_parts PRIVATE ${test_options})
recon_executable(recon_chaos tests/chaos/main.cpp LINK recon_chaos_parts)
add_test(NAME chaos.ShortRun
  COMMAND recon_chaos --seed 1 --duration 10s --rate 150 --connector no
    --faults kill,wipe,term,cut-node,kill-leader,slow-leader)
add_test(NAME chaos.PartitionedAndSpilling
  COMMAND recon_chaos --seed 2 --duration 5s --faults kill,wipe,join --partitions 2 --memory 256KiB
    --connector no)
add_test(NAME chaos.PassesAndSpilling
  COMMAND recon_chaos --seed 3 --duration 5s --faults kill,wipe,crash-database --by passes
    --memory 256KiB)
set_tests_properties(chaos.ShortRun chaos.PartitionedAndSpilling chaos.PassesAndSpilling
  PROPERTIES LABELS chaos TIMEOUT 600)
recon_test(chaos recon_chaos_parts)

file(GLOB console_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/console/*.test.js)
foreach(file ${console_tests})
  cmake_path(GET file STEM name)
  add_test(NAME console.${name} COMMAND node ${file})
  set_tests_properties(console.${name} PROPERTIES LABELS console TIMEOUT 600
    ENVIRONMENT RECON_BINARY=$<TARGET_FILE:recon>)
endforeach()

file(GLOB team_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/team/*_test.py)
foreach(file ${team_tests})
  cmake_path(GET file STEM name)
  add_test(NAME team.${name} COMMAND ${file})
  set_tests_properties(team.${name} PROPERTIES LABELS team TIMEOUT 600 SKIP_RETURN_CODE 77
    ENVIRONMENT RECON_BINARY=$<TARGET_FILE:recon>)
endforeach()

include(tests/packaging/tests.cmake)

add_test(NAME datasets.OlistInEveryFormat COMMAND ${PROJECT_SOURCE_DIR}/tests/datasets/olist_test.py)
add_test(NAME datasets.Pairing COMMAND ${PROJECT_SOURCE_DIR}/tests/datasets/pairing_test.py)
add_test(NAME datasets.BusinessDays COMMAND ${PROJECT_SOURCE_DIR}/tests/datasets/calendar_test.py)
set_tests_properties(datasets.OlistInEveryFormat datasets.Pairing datasets.BusinessDays
  PROPERTIES LABELS datasets TIMEOUT 600
  SKIP_RETURN_CODE 77 ENVIRONMENT RECON_BINARY=$<TARGET_FILE:recon>)

add_test(NAME kubernetes.AppliedAndDrilled COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-k8s --quick)
set_tests_properties(kubernetes.AppliedAndDrilled PROPERTIES LABELS kubernetes TIMEOUT 900
  SKIP_RETURN_CODE 77 ENVIRONMENT RECON_BINARY=$<TARGET_FILE:recon>)

# The oldest server that recon allows has advisories that are mended only in later lines.
add_test(NAME kubernetes.PinsAMaintainedNats COMMAND grep -E "image: nats:2[.](1[2-9]|[2-9][0-9])[.]"
  ${PROJECT_SOURCE_DIR}/k8s/components/nats/statefulset.yaml)
set_tests_properties(kubernetes.PinsAMaintainedNats PROPERTIES LABELS kubernetes)

foreach(name Files Alerting)
  string(TOLOWER ${name} file)
  add_test(NAME monitoring.${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/monitoring/${file}_test.py)
  set_tests_properties(monitoring.${name} PROPERTIES LABELS monitoring TIMEOUT 600
    ENVIRONMENT "RECON_BINARY=$<TARGET_FILE:recon>;PYTHONPATH=${PROJECT_SOURCE_DIR}/bench")
endforeach()

foreach(name postgres kafka registry folder bucket pointers)
  add_test(NAME examples.${name} COMMAND ${PROJECT_SOURCE_DIR}/examples/connectors/run ${name})
  set_tests_properties(examples.${name} PROPERTIES LABELS docs TIMEOUT 600
    ENVIRONMENT RECON_BINARY=$<TARGET_FILE:recon> SKIP_REGULAR_EXPRESSION "needs weed"
    PASS_REGULAR_EXPRESSION "1 matched, 1 mismatched, 1 missing")
endforeach()

add_test(NAME docs.Commands COMMAND ${PROJECT_SOURCE_DIR}/tests/docs/commands_test.py)
add_test(NAME docs.Links COMMAND ${PROJECT_SOURCE_DIR}/tests/docs/links_test.py)
add_test(NAME docs.ReferenceIsCurrent COMMAND ${PROJECT_SOURCE_DIR}/scripts/write-reference --check)
set_tests_properties(docs.Commands docs.Links docs.ReferenceIsCurrent PROPERTIES LABELS docs
  TIMEOUT 600 ENVIRONMENT RECON_BINARY=$<TARGET_FILE:recon>)

recon_library(recon_bench bench/shared PUBLIC recon_harness)
file(GLOB benchmarks CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/*.cpp)
foreach(benchmark ${benchmarks})
  cmake_path(GET benchmark STEM name)
  recon_sources(parts bench/${name}/*.cpp "")
  add_executable(${name} ${benchmark} ${parts})
  recon_compile_by_folder(${name})
  target_link_libraries(${name} PRIVATE recon_bench)
endforeach()

find_package(benchmark CONFIG REQUIRED)
target_link_libraries(micro PRIVATE benchmark::benchmark)
