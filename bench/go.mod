module github.com/tidings/tidings/bench

go 1.26.0

replace github.com/tidings/tidings => ../

require (
	github.com/echoface/be_indexer v0.2.1
	github.com/minio/simdjson-go v0.4.5
	github.com/nats-io/nats-server/v2 v2.15.3
	github.com/nats-io/nats.go v1.56.0
	github.com/tidings/tidings v0.0.0-00010101000000-000000000000
	github.com/valyala/fastjson v1.6.10
	golang.org/x/sync v0.25.0
	quamina.net/go/quamina v1.5.2-0.20260219224429-4b74c3864009
)

require (
	github.com/RoaringBitmap/roaring v0.9.4 // indirect
	github.com/anknown/ahocorasick v0.0.0-20190904063843-d75dbd5169c0 // indirect
	github.com/anknown/darts v0.0.0-20151216065714-83ff685239e6 // indirect
	github.com/antithesishq/antithesis-sdk-go v0.9.0-default-no-op // indirect
	github.com/bits-and-blooms/bitset v1.2.0 // indirect
	github.com/dustin/go-humanize v1.1.0 // indirect
	github.com/echoface/proximityhash v0.0.0-20230211105152-91366992edfe // indirect
	github.com/google/go-tpm v0.9.8 // indirect
	github.com/klauspost/compress v1.21.0 // indirect
	github.com/klauspost/cpuid/v2 v2.4.1 // indirect
	github.com/minio/highwayhash v1.0.4 // indirect
	github.com/mmcloughlin/geohash v0.10.0 // indirect
	github.com/mschoch/smat v0.2.0 // indirect
	github.com/nats-io/jwt/v2 v2.8.3 // indirect
	github.com/nats-io/nkeys v0.4.17 // indirect
	github.com/nats-io/nuid v1.0.1 // indirect
	github.com/rivo/uniseg v0.4.7 // indirect
	github.com/zeebo/xxh3 v1.1.0 // indirect
	golang.org/x/crypto v0.59.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/time v0.16.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)
