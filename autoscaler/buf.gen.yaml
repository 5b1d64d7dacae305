version: v2
plugins:
- {local: protoc-gen-go, out: ., opt: paths=source_relative}
- {local: protoc-gen-go-grpc, out: ., opt: [paths=source_relative, require_unimplemented_servers=false]}
