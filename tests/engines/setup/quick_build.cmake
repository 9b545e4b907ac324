# Shortens the build of the pinned llama.cpp. Each small file costs seconds for the headers that all share, so
# many are compiled as one. Those that stay apart have names that clash. Revise them with the pin.

# Sets a property on the sources of a target whose names match.
function(mark target pattern property value)
    get_target_property(sources ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    list(FILTER sources INCLUDE REGEX ${pattern})
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    set_source_files_properties(${sources} TARGET_DIRECTORY ${target} PROPERTIES ${property} ${value})
endfunction()

function(join_sources)
    set_target_properties(server-context llama-server-impl llama-cli-impl
        PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    set_target_properties(llama-common PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    mark(llama-common "^[a-z-]+[.]cpp$" UNITY_GROUP rest)
    mark(llama-common "(^|/)parsers/[^/]+[.]cpp$|^(chat|peg).*[.]cpp$" UNITY_GROUP chat)
    mark(llama-common "^jinja/.*[.]cpp$" UNITY_GROUP jinja)
    mark(llama-common "^(chat-tts-norm|json|jinja/value)[.]cpp$" SKIP_UNITY_BUILD_INCLUSION ON)
    mark(llama "^[a-z-]+[.]cpp$" SKIP_UNITY_BUILD_INCLUSION OFF)  # Not llama-kv-cache-dsv4.cpp.
endfunction()

cmake_language(DEFER CALL join_sources)
