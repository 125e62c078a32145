version: v2
inputs:
  - directory: ../../proto
    paths: [../../proto/soloist/v1/lock.proto]
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
  - local: [go, tool, protoc-gen-go-grpc]
    out: gen
