# Cargo does the building; this installs the result as an ament package.
cmake_minimum_required(VERSION 3.16)
project(scantrack NONE)

find_package(ament_cmake_core REQUIRED)
find_program(CARGO cargo PATHS "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
  message(FATAL_ERROR "cargo is not installed; scantrack needs Rust 1.89 or later")
endif()

set(CARGO_PROFILE release CACHE STRING "release or dev")
set(CARGO_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/target" CACHE PATH "Where Cargo builds")
get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/../.." REALPATH)
string(REPLACE dev debug profile_folder "${CARGO_PROFILE}")
set(built "${CARGO_TARGET_DIR}/${profile_folder}")

add_custom_target(cargo ALL
  COMMAND "${CMAKE_COMMAND}" "-DCARGO=${CARGO}" -DCARGO_PROFILE=${CARGO_PROFILE} "-DCARGO_TARGET_DIR=${CARGO_TARGET_DIR}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/drop_stale_bindings.cmake"
  COMMAND "${CARGO}" build --locked --features ros --profile ${CARGO_PROFILE} --target-dir "${CARGO_TARGET_DIR}"
  WORKING_DIRECTORY "${root}"
  VERBATIM
)

install(PROGRAMS "${built}/scantrack" DESTINATION bin)
file(GLOB nodes RELATIVE "${root}/src/bin" "${root}/src/bin/*_node.rs")
list(TRANSFORM nodes REPLACE "\\.rs$" "")
list(TRANSFORM nodes PREPEND "${built}/")
install(PROGRAMS ${nodes} DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY "${root}/config" "${root}/data" "${root}/launch" DESTINATION share/${PROJECT_NAME} OPTIONAL)

ament_package()
