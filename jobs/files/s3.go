package files

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/weir/weir/jobs/internal/setting"
)

// maxLinkLife is the longest that S3 honours a signed link.
const maxLinkLife = 7 * 24 * time.Hour

// bucket keeps files in S3-compatible storage.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

func newBucket(o Options) (*bucket, error) {
	name, prefix, err := o.bucket()
	if err != nil {
		return nil, err
	}
	endpoint, err := o.endpoint()
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      login(o, endpoint),
		Secure:     endpoint.Scheme == "https",
		Region:     cmp.Or(o.Region, os.Getenv("AWS_REGION"), "us-east-1"),
		MaxRetries: 3, // the task has retries of its own
	})
	if err != nil {
		return nil, setting.Errorf("endpoint", "%w", err)
	}
	return &bucket{client: client, name: name, prefix: prefix}, nil
}

func login(o Options, endpoint *url.URL) *credentials.Credentials {
	if o.AccessKey != "" {
		return credentials.NewStaticV4(o.AccessKey, o.SecretKey.Reveal(), "")
	}
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if s3utils.IsAmazonEndpoint(*endpoint) {
		providers = append(providers, &credentials.IAM{})
	}
	return credentials.NewChainCredentials(providers)
}

func (b *bucket) put(ctx context.Context, ref Ref, draft *os.File, size int64) error {
	key := ref.Key()
	_, err := b.client.PutObject(ctx, b.name, b.prefix+key, io.NewSectionReader(draft, 0, size), size, minio.PutObjectOptions{
		ContentType:        ref.ContentType,
		ContentDisposition: mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(key)}),
	})
	return err
}

func (b *bucket) open(ctx context.Context, key string) (*File, error) {
	object, err := b.client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	info, err := object.Stat()
	if err != nil {
		object.Close()
		if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
			return nil, ErrNotFound
		}
		return nil, err
	}
	return &File{ReadSeekCloser: object, Size: info.Size, Modified: info.LastModified}, nil
}

func (b *bucket) link(ctx context.Context, key string, valid time.Duration) (string, error) {
	u, err := b.client.PresignedGetObject(ctx, b.name, b.prefix+key, min(valid, maxLinkLife), nil)
	if err != nil {
		return "", err
	}
	return u.String(), nil
}

func (b *bucket) removeBefore(ctx context.Context, cutoff time.Time) (removed int, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return removed, object.Err
		}
		if !isKey(strings.TrimPrefix(object.Key, b.prefix)) || !object.LastModified.Before(cutoff) {
			continue
		}
		if err := b.client.RemoveObject(ctx, b.name, object.Key, minio.RemoveObjectOptions{}); err != nil {
			return removed, err
		}
		removed++
	}
	return removed, nil
}
