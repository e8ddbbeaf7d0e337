package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/setting"
)

// MaxLinkLife is the longest that S3 honours a signed link.
const MaxLinkLife = 7 * 24 * time.Hour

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
	return b.explain(err)
}

// explain says what to do about a refusal, and makes a task wait out an outage.
func (b *bucket) explain(err error) error {
	switch reply := minio.ToErrorResponse(err); {
	case reply.Code == minio.NoSuchKey:
		return ErrNotFound
	case reply.Code == minio.NoSuchBucket:
		return fmt.Errorf("there is no bucket %q at %s: create it, or correct files.url", b.name, b.client.EndpointURL().Host)
	case reply.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s refused access to bucket %q: correct files.access_key and files.secret_key, or what they are allowed (%w)",
			b.client.EndpointURL().Host, b.name, err)
	case reply.StatusCode == http.StatusServiceUnavailable, minio.IsNetworkOrHostDown(err, true):
		return task.Unavailable(err)
	}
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
		return nil, b.explain(err)
	}
	return &File{ReadSeekCloser: object, Size: info.Size, Modified: info.LastModified}, nil
}

func (b *bucket) link(ctx context.Context, key string, valid time.Duration) (Link, error) {
	// Asked first, since a login that is renewed meanwhile only lasts longer.
	login, err := b.client.GetCreds()
	if err != nil {
		return Link{}, err
	}
	valid = min(valid, MaxLinkLife)
	expires := time.Now().Add(valid)
	// S3 honours a link no longer than the role's temporary key that signed it.
	if !login.Expiration.IsZero() && login.Expiration.Before(expires) {
		expires = login.Expiration
	}
	u, err := b.client.PresignedGetObject(ctx, b.name, b.prefix+key, valid, nil)
	if err != nil {
		return Link{}, err
	}
	return Link{URL: u.String(), Expires: expires}, nil
}

func (b *bucket) removeBefore(ctx context.Context, cutoff time.Time) (removed int, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return removed, b.explain(object.Err)
		}
		if !isKey(strings.TrimPrefix(object.Key, b.prefix)) || !object.LastModified.Before(cutoff) {
			continue
		}
		if err := b.client.RemoveObject(ctx, b.name, object.Key, minio.RemoveObjectOptions{}); err != nil {
			return removed, b.explain(err)
		}
		removed++
	}
	return removed, nil
}
