# r2r keeps its bindings when a message definition changes, appears or goes, so they are removed then.
# Run with cmake -P in the repository's root, given CARGO, CARGO_PROFILE and CARGO_TARGET_DIR.
cmake_minimum_required(VERSION 3.16)

file(READ .cargo/config.toml config)
string(REGEX REPLACE ".*IDL_PACKAGE_FILTER = \"([^\"]*)\".*" "\\1" packages "${config}")
string(REPLACE ":" ";" prefixes "$ENV{AMENT_PREFIX_PATH}:$ENV{CMAKE_PREFIX_PATH}")

set(hashes "")
foreach(prefix IN LISTS prefixes)
  foreach(package IN LISTS packages)
    # What the package exports at present: a file that it has stopped installing stays behind.
    set(index "${prefix}/share/ament_index/resource_index/rosidl_interfaces/${package}")
    if(EXISTS "${index}")
      file(STRINGS "${index}" definitions REGEX "\\.idl$")
      foreach(definition IN LISTS definitions)
        file(SHA1 "${prefix}/share/${package}/${definition}" hash)
        list(APPEND hashes ${hash})
      endforeach()
    endif()
  endforeach()
endforeach()
list(REMOVE_DUPLICATES hashes)
list(SORT hashes)

set(record "${CARGO_TARGET_DIR}/bound-messages-${CARGO_PROFILE}")
set(bound "")
if(EXISTS "${record}")
  file(READ "${record}" bound)
endif()
if(NOT bound STREQUAL hashes)
  execute_process(
    COMMAND "${CARGO}" clean --quiet --profile ${CARGO_PROFILE} --target-dir "${CARGO_TARGET_DIR}"
      --package r2r --package r2r_msg_gen --package scantrack
    RESULT_VARIABLE status
  )
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "the message bindings in ${CARGO_TARGET_DIR} are stale, and cargo could not remove them")
  endif()
  file(WRITE "${record}" "${hashes}")
endif()
