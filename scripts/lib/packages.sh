# shellcheck shell=bash
# shellcheck disable=SC2034  # the lists are for the scripts that source this
# All the Debian packages that the project needs. scripts/check-packages holds the build to them.

nats_packages=(debian-archive-keyring dpkg-dev patch g++ cmake ninja-build libssl-dev)
product_packages=(
  g++ cmake lld ninja-build pkgconf protobuf-compiler tzdata
  libabsl-dev libboost-dev libcaf-dev libcjose-dev libcli11-dev libcurl4-openssl-dev libfmt-dev
  libgmp-dev libicu-dev liblmdb-dev libre2-dev libsnappy-dev libzstd-dev zlib1g-dev
  libjansson-dev libpq-dev librdkafka-dev
  libexpat1-dev libzip-dev libprotobuf-dev libprotoc-dev libsimdjson-dev libssl-dev libxxhash-dev
  libyaml-cpp-dev nlohmann-json3-dev prometheus-cpp-dev
)
packaging_packages=(dpkg-dev file ca-certificates)
test_packages=(
  libgtest-dev libgmock-dev libbenchmark-dev
  curl e2fsprogs iproute2 kcat mosquitto-clients mount openssl postgresql
  prometheus prometheus-alertmanager
  python3 python3-avro python3-jsonschema python3-protobuf python3-snappy python3-zstandard
)
browser_packages=(chromium)
node_packages=(nodejs npm ca-certificates)
lint_packages=(clang-format shellcheck flake8 mypy)
fuzz_packages=(clang-19 libclang-rt-19-dev llvm-19) # 14 cannot compile the standard views
fresh_packages=(buildah debian-archive-keyring debootstrap git mount)
