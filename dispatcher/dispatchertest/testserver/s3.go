package testserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// The login of a server from [NewS3].
const (
	S3AccessKey = "key"
	S3SecretKey = "sesame"
)

// NewS3 starts SeaweedFS, with no buckets, for the length of a test. In its first
// 15 s it takes one object and makes the next wait, which no setting shortens.
func NewS3(tb testing.TB) *Server {
	tb.Helper()
	return New(tb, Spec{
		Program: "weed",
		Ready:   "Start Seaweed S3 API Server",
		Args: func(s *Server) ([]string, error) {
			args := []string{"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
				"-master.volumeSizeLimitMB=16", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
				"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.port=" + strconv.Itoa(s.Port())}
			for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
				port, err := FreePort()
				if err != nil {
					return nil, err
				}
				args = append(args, fmt.Sprintf("-%s=%d", flag, port))
			}
			const logins = `{"identities": [{"name": "test", "credentials": [{"accessKey": "` + S3AccessKey +
				`", "secretKey": "` + S3SecretKey + `"}], "actions": ["Admin"]}]}`
			return args, os.WriteFile(filepath.Join(s.Dir(), "s3.json"), []byte(logins), 0o600)
		},
	})
}
