# The stubs of Connect's own client, and the JSON types that the page is checked against.
version: v2
clean: true
plugins:
  - local: protoc-gen-es
    out: target/js
    opt: [target=js+dts, import_extension=js, json_types=true]
