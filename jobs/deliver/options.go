package deliver

import "time"

// Target is one place that a message goes. To, Subject and Body are templates.
type Target struct {
	// Channel names a channel.
	Channel string
	// To lists the recipients of a mail.
	To string
	// Subject and Body replace the default wording.
	Subject string
	Body    string
}

// Notice tells a tenant how a task ended.
type Notice struct {
	Target
	// On lists "success" and "failure". The default is both.
	On []string
}

// Job is what is sent for the tasks of one job.
type Job struct {
	// Deliver lists who gets the file of a report.
	Deliver []Target
	Notify  []Notice
}

// Settings holds for the deliveries of every job. A zero field takes its default.
type Settings struct {
	// RedirectTo sends everything to this mail address instead.
	RedirectTo string
	// MaxAttachment is the largest file that is attached to a mail: 10 MiB.
	// A larger one is linked.
	MaxAttachment int64
	// LinkExpiry is how long a link works: 7 days.
	LinkExpiry time.Duration
}
