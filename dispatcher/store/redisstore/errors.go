package redisstore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/store"
)

// advice pairs the text of a reply that no retry mends with what to do about it.
// go-redis passes some of them on only as text, those of Sentinel for instance.
var advice = []struct{ reply, remedy string }{
	{"WRONGPASS", "the user name or password is wrong: correct it in the store's URL"},
	{"NOAUTH", "a password is needed: give it as redis://:password@host, and Sentinel's own as ?sentinel_password="},
	{"without any password configured", "the server has no password: take it out of the store's URL"},
	{"NOPERM", "the Redis user lacks a permission: grant it +@read +@write +@scripting +@connection +time +info on the namespace's keys"},
	{"WRONGTYPE", "another program uses a key of this namespace: choose another namespace"},
	{"DB index is out of range", "there is no such database: correct the number in the store's URL"},
	{"cluster support disabled", "the server is not a Cluster: use redis:// in the store's URL"},
	{"unknown command 'sentinel'", "the server is not a Sentinel: give the Sentinels' addresses, usually on port 26379"},
	{"SELECT is not allowed in cluster mode", clusterRemedy},
	{"unknown command 'evalsha'", "the server runs no scripts: if it is a Sentinel, use redis+sentinel:// in the store's URL"},
}

const clusterRemedy = "the server is part of a Cluster: use redis+cluster:// in the store's URL"

// explain turns the scripts' refusals into the contract's errors, and marks
// the faults that need a person.
func explain(err error) error {
	if errors.Is(err, store.ErrUnusable) {
		return err
	}
	switch {
	case redis.HasErrorPrefix(err, "FENCED"):
		return store.ErrFenced
	case redis.HasErrorPrefix(err, "GAP"):
		return store.ErrGap
	case redis.HasErrorPrefix(err, "FORMAT"):
		return unusable("a newer weir wrote this namespace: upgrade weir, or choose another namespace")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: name the server's authority with ?tls_ca= or its name with ?tls_server_name= (%w)", store.ErrUnusable, err)
	}
	// Redis repeats the arguments of a command that it does not know, AUTH's too.
	text, _, echoed := strings.Cut(err.Error(), ", with args beginning with")
	if echoed {
		err = errors.New(text)
	}
	for _, a := range advice {
		if strings.Contains(text, a.reply) {
			return fmt.Errorf("%w (%w)", unusable(a.remedy), err)
		}
	}
	return err
}

func unusable(why string) error { return fmt.Errorf("%w: %s", store.ErrUnusable, why) }
