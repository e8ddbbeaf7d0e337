package files

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/setting"
)

const defaultKeep = 30 * 24 * time.Hour

// Options is the "files" section of weir.yaml.
type Options struct {
	// Dir is the local folder, which is made when first needed. With a URL it
	// holds only the files that are being written.
	Dir string
	// Keep is how long a file is kept: 30 days.
	Keep time.Duration
	// Replica names this process's folder, where others may share the queue and not the disk.
	Replica string

	// URL, such as s3://bucket/prefix, puts the files in S3-compatible storage.
	URL string
	// Endpoint is the server, such as https://minio.example:9000. The default is Amazon's.
	Endpoint string
	// Region is the bucket's: AWS_REGION, else us-east-1.
	Region string
	// AccessKey and SecretKey sign the requests. Without them, they come from
	// the AWS environment variables or credentials file or, for Amazon's own
	// servers, from the machine's role.
	AccessKey string
	SecretKey task.Secret
}

// Validate reports every mistake in o, each under its key in weir.yaml.
func (o Options) Validate() error {
	var errs []error
	if o.Dir == "" {
		errs = append(errs, setting.Errorf("dir", "a folder is needed"))
	}
	if o.Keep < 0 {
		errs = append(errs, setting.Errorf("keep", "must not be negative"))
	}
	if o.URL == "" {
		if o.Endpoint != "" || o.Region != "" || o.AccessKey != "" || o.SecretKey != "" {
			errs = append(errs, setting.Errorf("url", "endpoint, region and the keys need a url such as s3://bucket/prefix"))
		}
		return errors.Join(errs...)
	}
	if (o.AccessKey == "") != (o.SecretKey == "") {
		errs = append(errs, setting.Errorf("secret_key", "give both access_key and secret_key, or neither"))
	}
	_, _, bucketErr := o.bucket()
	_, endpointErr := o.endpoint()
	return errors.Join(append(errs, bucketErr, endpointErr)...)
}

// bucket returns the bucket, and a prefix that is empty or ends in a slash.
func (o Options) bucket() (name, prefix string, err error) {
	u, err := url.Parse(o.URL)
	if err != nil || u.Scheme != "s3" || u.User != nil || u.RawQuery != "" {
		return "", "", setting.Errorf("url", "write it like s3://bucket/prefix")
	}
	if err := s3utils.CheckValidBucketName(u.Host); err != nil {
		return "", "", setting.Errorf("url", "%w", err)
	}
	if prefix = strings.Trim(u.Path, "/"); prefix != "" {
		prefix += "/"
	}
	return u.Host, prefix, nil
}

func (o Options) endpoint() (*url.URL, error) {
	text := o.Endpoint
	if text == "" {
		text = "s3.amazonaws.com"
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, setting.Errorf("endpoint", "write it like https://minio.example:9000, with no path or login")
	}
	return u, nil
}
