package storetest

import (
	"time"

	"github.com/weir/weir/dispatcher/store"
)

var leaseCases = []testCase{
	{"HeldLeaseGoesOnlyToItsHolder", func(s *subject) {
		s.lead()
		s.claim(store.Claim{Token: "b"}, "a", at(1, 0))
		s.claim(store.Claim{Token: "b", Dead: "c", AcceptLoss: true}, "a", at(1, 0))
		s.claim(store.Claim{Token: "a"}, "a", at(1, 0))
	}},
	{"PeekTakesNothing", func(s *subject) {
		s.claim(store.Claim{Token: "b", Peek: true}, "", at(0, 0))
		s.lead()
		s.claim(store.Claim{Token: "b", Dead: "a", Peek: true}, "a", at(1, 0))
	}},
	{"DeadHolderIsReplacedAndFenced", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "k=1"))
		s.claim(store.Claim{Token: "b", Dead: "a"}, "b", at(2, 1))
		s.wantErr(s.commit("a", 2, store.Live, "k=2"), store.ErrFenced)
		s.wantErr(s.commit("a", 1, store.Live, "k=1"), store.ErrFenced)
		s.wantErr(s.commit("a", 9, store.Begin), store.ErrFenced)
		_, err := s.Renew(s.Context(), "a", at(1, 7), time.Hour)
		s.wantErr(err, store.ErrFenced)
		s.wantTasks("k=1")
	}},
	{"ExpiredLeaseIsFree", func(s *subject) {
		s.lead()
		s.expire("a")
		s.claim(store.Claim{Token: "b"}, "b", at(2, 0))
	}},
	{"ExpiryAloneFencesNobody", func(s *subject) {
		s.lead()
		s.expire("a")
		s.must(s.commit("a", 1, store.Live, "k=1"))
		lease, err := s.Renew(s.Context(), "a", at(1, 1), time.Hour)
		s.must(err)
		s.wantLease(lease, "a", at(1, 1))
		s.claim(store.Claim{Token: "b"}, "a", at(1, 1))
	}},
	{"OnlyTheHolderReleases", func(s *subject) {
		s.must(s.Release(s.Context(), "a"))
		s.lead()
		s.must(s.commit("a", 1, store.Live))
		s.must(s.Release(s.Context(), "b"))
		s.claim(store.Claim{Peek: true}, "a", at(1, 1))
		s.must(s.Release(s.Context(), "a"))
		s.wantErr(s.commit("a", 2, store.Live), store.ErrFenced)
		s.wantErr(s.commit("", 2, store.Live), store.ErrFenced)
		_, err := s.Renew(s.Context(), "a", at(1, 1), time.Hour)
		s.wantErr(err, store.ErrFenced)
		s.claim(store.Claim{Token: "b"}, "b", at(2, 1))
	}},
	{"StoreBehindTheClaimantNeedsAcceptLoss", func(s *subject) {
		s.claim(store.Claim{Token: "b", Seen: at(3, 5)}, "", at(0, 0))
		s.claim(store.Claim{Token: "b", Seen: at(3, 5), AcceptLoss: true}, "b", at(4, 0))
		s.claim(store.Claim{Token: "c", Dead: "b", Seen: at(4, 1)}, "b", at(4, 0))
		s.claim(store.Claim{Token: "c", Dead: "b", Seen: at(3, 9)}, "c", at(5, 0))
	}},
	{"RenewRetakesAnEmptiedStore", func(s *subject) {
		s.wantErr(s.commit("a", 8, store.Live, "k=1"), store.ErrFenced)
		lease, err := s.Renew(s.Context(), "a", at(3, 7), time.Hour)
		s.must(err)
		s.wantLease(lease, "a", at(3, 0))
		s.wantErr(s.commit("a", 8, store.Live, "k=1"), store.ErrGap)
		s.must(s.commit("a", 9, store.Begin, "k=2"))
		s.must(s.commit("a", 10, store.Switch))
		s.wantTasks("k=2")
	}},
	{"RenewRetakesAStoreRewoundToAnEarlierHolder", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Begin, "k=1"))
		lease, err := s.Renew(s.Context(), "b", at(2, 4), time.Hour)
		s.must(err)
		s.wantLease(lease, "b", at(2, 0))
		s.wantErr(s.commit("a", 2, store.Live), store.ErrFenced)
		s.wantErr(s.commit("b", 1, store.Switch), store.ErrGap)
	}},
	{"LargePositionsStayExact", func(s *subject) {
		const n = 1<<52 + 1
		s.claim(store.Claim{Token: "a", Seen: at(n, 0), AcceptLoss: true}, "a", at(n+1, 0))
		s.must(s.commit("a", n, store.Begin))
		s.claim(store.Claim{Token: "a"}, "a", at(n+1, n))
		s.must(s.commit("a", n+1, store.Switch))
	}},
	{"RestartKeepsEntriesAndPosition", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "k=1"))
		s.reopen()
		s.wantTasks("k=1")
		lease, err := s.Acquire(s.Context(), store.Claim{Token: "b", TTL: time.Hour})
		s.must(err)
		if lease.Exclusive {
			s.wantLease(lease, "b", at(2, 1))
		} else {
			s.wantLease(lease, "a", at(1, 1))
		}
		s.must(s.Close()) // and once more when the test ends
	}},
}
