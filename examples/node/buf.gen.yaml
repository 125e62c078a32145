version: v2
inputs:
  - directory: ../../proto
    paths: [../../proto/soloist/v1/lock.proto]
plugins:
  - local: protoc-gen-ts_proto
    out: gen
    opt:
      - outputServices=grpc-js
      - importSuffix=.js
      - useOptionals=messages
      # A Date holds only milliseconds, and a lease must go back as it came.
      - useDate=false
