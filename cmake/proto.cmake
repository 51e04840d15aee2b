# recon_proto: the code generated from proto/, included as "proto/NAME.pb.h".

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/proto/*.proto)

set(proto_sources)
foreach(schema ${schemas})
  string(REGEX REPLACE "\\.proto$" ".pb" stem ${schema})
  add_custom_command(
    OUTPUT ${generated}/${stem}.cc ${generated}/${stem}.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${generated}
            ${PROJECT_SOURCE_DIR}/${schema}
    DEPENDS ${PROJECT_SOURCE_DIR}/${schema}
    VERBATIM)
  list(APPEND proto_sources ${generated}/${stem}.cc)
endforeach()

add_library(recon_proto STATIC ${proto_sources})
# Warnings in generated code are not ours to mend.
target_include_directories(recon_proto SYSTEM PUBLIC ${generated})
target_compile_options(recon_proto PRIVATE -w)
target_link_libraries(recon_proto PUBLIC protobuf::libprotobuf Threads::Threads)
