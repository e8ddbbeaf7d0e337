// Package template fills in the {name} placeholders of file names, mail
// subjects, URLs and the like.
//
// A placeholder is a name between braces. Doubling them, as in {{name}}, gives
// the text {name}. Any other brace is plain text, so JSON needs no escaping.
// Values are never read as templates themselves.
//
// These names are built in. They win over a tenant's param of the same name.
//
//	tenant, job, task_id, schedule
//	slot, period_start, period_end   2027-01-25T17:00:00+01:00
//	date, time                       2027-01-25 and 17:00, of the slot
//	year, month, day                 2027, 01 and 25, of the slot
//	first_day, last_day              the first and last date that the period covers
//
// A task that no schedule made has the time of its submission as its slot, and
// no period, unless it is given one. A Template may be used concurrently.
package template
