package powerjob

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on one file.
const (
	MaxBytes = 32 << 20
	MaxJobs  = 20_000
)

// exported is a job in either of PowerJob's shapes. Keys match in any letter case.
type exported struct {
	JobName, JobDescription, JobParams string
	TimeExpressionType, TimeExpression scalar
	ExecuteType, ProcessorType         scalar
	ProcessorInfo                      string
	Status                             scalar
	Enable                             *bool
	// Lifecycle is an object, or a string that holds one.
	Lifecycle scalar

	MaxInstanceNum, InstanceTimeLimit, InstanceRetryNum, TaskRetryNum number

	// These have no counterpart.
	Concurrency, MinCPUCores, MinMemorySpace, MinDiskSpace       scalar
	DesignatedWorkers, MaxWorkerCount                            scalar
	DispatchStrategy, DispatchStrategyConfig                     scalar
	NotifyUserIDs, AlarmConfig, LogConfig, AdvancedRuntimeConfig scalar
	Tag, Extra                                                   scalar
}

// scalar is a string's text, or any other value's JSON. Null is empty.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// is reports whether an enum has a value, by its name or by its number.
func (s scalar) is(name string, code int) bool {
	text := numeral(string(s))
	return strings.EqualFold(text, name) || text == strconv.Itoa(code)
}

// number is a whole number, which Java may have written as a string.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	if text := numeral(string(data)); text != "" {
		return json.Unmarshal([]byte(text), (*int64)(n))
	}
	return nil
}

// numeral takes off the quotes, spaces and ".0" that tools put around a whole number.
func numeral(text string) string { return strings.TrimSuffix(strings.Trim(text, `" `), ".0") }

// read returns the jobs of a file: one or a list, bare or in the API's envelope.
func read(data []byte) ([]exported, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", MaxBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("the file is not UTF-8; save it as that")
	}
	// Unlike json.Unmarshal, this refuses a key that is given twice.
	var top jsontext.Value
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](jsonv2.Unmarshal(data, &top)); ok {
		return nil, fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(data[:syntax.ByteOffset], []byte("\n")), syntax.Err)
	}
	var envelope struct {
		Success *bool
		Message scalar
		Data    json.RawMessage
	}
	if json.Unmarshal(top, &envelope) == nil {
		if envelope.Success != nil && !*envelope.Success {
			return nil, fmt.Errorf("the file holds PowerJob's refusal, and no jobs: %.200q", envelope.Message)
		}
		if envelope.Data != nil {
			top = envelope.Data
		}
	}
	if top[0] == '{' {
		top = append(append([]byte("["), top...), ']')
	}
	// One at a time, so that a list of a million nulls costs nothing.
	var jobs []exported
	decoder := json.NewDecoder(bytes.NewReader(top))
	if opening, _ := decoder.Token(); opening == json.Delim('[') {
		for decoder.More() {
			if len(jobs) == MaxJobs {
				return nil, fmt.Errorf("the file has more than %d jobs", MaxJobs)
			}
			job, err := readJob(decoder)
			if err != nil {
				return nil, fmt.Errorf("job %d: %w", len(jobs)+1, err)
			}
			jobs = append(jobs, job)
		}
	}
	if len(jobs) == 0 {
		return nil, errors.New("the file has no jobs; give it the reply of exportJob or fetchAllJob")
	}
	return jobs, nil
}

func readJob(decoder *json.Decoder) (job exported, err error) {
	err = decoder.Decode(&job)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return job, fmt.Errorf("%s cannot be a JSON %.40s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	if err == nil && job.JobName == "" && job.ProcessorInfo == "" {
		err = errors.New("it has neither jobName nor processorInfo; give the reply of exportJob or fetchAllJob (workflows are not imported)")
	}
	return job, err
}
