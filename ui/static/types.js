// The shapes of the server's JSON, for the type checker. The browser never loads this file.

/**
 * @typedef {object} Setup
 * @property {string} reader
 * @property {boolean} is_admin
 * @property {boolean} can_log_out
 * @property {boolean} is_shared
 * @property {number | false} demo_minutes
 * @property {string} model the version in use
 * @property {Record<string, string>} labels by finding
 * @property {string[]} scored the findings that have a row in the panel
 * @property {Record<string, Partial<Record<DetailKind, string[]>>>} details what each finding can have
 * @property {string[]} acute
 * @property {string[]} minor
 * @property {Record<string, string>} macros
 * @property {number} upload_limit in bytes
 * @property {number} text_limit of the writing aids, in characters
 * @property {boolean} pacs
 * @property {boolean} connected
 */

// Studies

/**
 * @typedef {"queued" | "drafted" | "refused" | "failed" | "editing" | "signed"} Status
 * @typedef {"same" | "doubt" | "different"} Verdict whether another study is this patient's
 * @typedef {"prior" | "possible_prior" | "lateral_study"} Relation
 * @typedef {"patient_name" | "patient_id" | "issuer" | "birth_date" | "sex" | "study_date"
 *   | "study_time" | "accession"} IdentityField one that can be corrected
 * @typedef {Record<IdentityField | "study_uid", string>} Identity
 * @typedef {{ at: string, former: Identity, changed: IdentityField[] }} Correction
 */

/**
 * @typedef {object} StudyRow A study as the worklist shows it.
 * @property {string} study its id
 * @property {Status} status
 * @property {"critical" | "acute" | null} priority
 * @property {string} name
 * @property {string} patient_id
 * @property {string} taken
 * @property {"film" | "details" | null} returned why a signed study is on the worklist again
 * @property {string} summary
 */

/**
 * @typedef {object} StudyDetails
 * @property {Identity} identity
 * @property {string} identity_line all but the name
 * @property {Correction[]} corrections
 * @property {Film[]} films the drafted one first
 * @property {Draft | null} draft
 * @property {Sections} sections
 * @property {Measurement[]} measurements
 * @property {Pick<Sections, "technique" | "comparison">} defaults
 * @property {string[]} suggestions
 * @property {string[]} open_items
 * @property {Revision[]} revisions the latest text, then its addenda
 * @property {number} revision
 * @property {Partial<Record<Verdict, number>>} other_studies
 * @property {string[]} agreed_findings
 * @property {Delivery[]} deliveries
 *
 * @typedef {StudyRow & StudyDetails & Record<Relation, StudyRow | null>} Study
 */

/**
 * @typedef {object} PatientMatch
 * @property {Identity} identity
 * @property {string} identity_line
 * @property {Verdict} verdict
 * @property {string} reason
 * @property {boolean} has_frontal
 * @property {boolean} is_decided by a reader
 * @property {boolean} is_prior
 * @property {boolean} is_possible_prior
 * @property {boolean} is_chosen as the prior, by a reader
 *
 * @typedef {StudyRow & PatientMatch} OtherStudy
 */

/**
 * @typedef {object} Film
 * @property {string} id
 * @property {string} file_name
 * @property {"queued" | "drafted" | "spare" | "child" | "lateral" | "refused" | "failed"} state
 * @property {string} reason
 * @property {boolean} is_late it came after the signature
 * @property {number} rows
 * @property {number} columns
 * @property {[black: number, white: number]} window
 * @property {[down: number, across: number] | null} spacing_mm
 * @property {number | null} [pixel_aspect]
 * @property {string} view
 */

/**
 * @typedef {object} Listing A page of the worklist.
 * @property {StudyRow[]} studies
 * @property {number} total
 * @property {number} page
 * @property {number} pages
 * @property {Partial<Record<Status, number>>} counts
 * @property {boolean} [is_partial] the search matched only part of a number
 *
 * @typedef {Listing & { connections: ConnectionSummary }} WorklistReply
 */

/**
 * @typedef {object} ImportResult
 * @property {string} file
 * @property {"stored" | "duplicate" | "turned away" | "skipped"} outcome
 * @property {string | null} [study]
 * @property {string | null} reason
 */

// Measurements

/**
 * @typedef {[x: number, y: number]} Point in fractions of the film as it was given
 * @typedef {[Point, Point]} Line
 * @typedef {Record<"right_lung" | "left_lung" | "heart", Point[]> & { ctr: { magnified: boolean } | null }} Anatomy
 *
 * @typedef {object} Measurement
 * @property {"ctr" | "length"} kind
 * @property {string} film its id
 * @property {Line[]} lines one, or the heart's and the chest's
 * @property {number} value
 * @property {"" | "mm" | "px"} unit
 * @property {boolean} magnified a ratio on an AP film
 * @property {"model" | "reader"} source who last placed the lines
 */

// Drafts

/**
 * @typedef {"side" | "zone" | "severity"} DetailKind
 * @typedef {string} PackedMap a square grid of bytes, in base64
 *
 * @typedef {object} Call
 * @property {"present" | "uncertain" | "absent"} call
 * @property {string | null} [severity]
 * @property {string | null} [side]
 * @property {string | null} [zone]
 *
 * @typedef {Call & { name: string, probability: number, map?: PackedMap }} Concept the model's call
 * @typedef {Call & { finding: string }} Change the reader's call
 */

/**
 * @typedef {object} Word
 * @property {string} text
 * @property {string} punctuation
 * @property {DraftedSection} section
 * @property {"sat" | "gpt" | "fixed"} source
 * @property {PackedMap} attention
 */

/**
 * @typedef {object} Draft
 * @property {number} id
 * @property {string} film its id
 * @property {string} findings
 * @property {string} impression
 * @property {number} abnormal
 * @property {string[]} warnings
 * @property {string[]} unchecked unlikely, but not ruled out
 * @property {Concept[]} concepts
 * @property {Word[]} words
 * @property {Change[]} changes
 * @property {string} model the version that made the calls
 * @property {Anatomy | null} anatomy
 * @property {Measurement | null} ratio
 */

// Reports

/**
 * @typedef {"findings" | "impression"} DraftedSection
 * @typedef {"indication" | "technique" | "comparison" | DraftedSection} Section
 * @typedef {Record<Section, string>} Sections
 * @typedef {Partial<Record<Section | "addendum", string>>} SomeSections
 * @typedef {{ base: number, sections: Sections, draft_id: number | null, measurements: Measurement[] }} Edit
 * @typedef {{ who: string, when: string, how: string }} Communication of a critical finding
 * @typedef {{ communication?: Communication, not_critical?: string[], confirmed?: string[] }} Answers
 * @typedef {{ level: "block" | "warning" | "open" | "note", message: string, sentences: string[] }} Check
 * @typedef {{ checks: Check[], suggestions: string[], open_items: string[], recommendations: string[] }} Review
 * @typedef {Record<string, string[]>} Recommendations by finding
 * @typedef {{ checks: Check[], critical: string[] }} SigningReview
 */

/**
 * @typedef {object} Revision
 * @property {string} kind
 * @property {string} author
 * @property {string} created_at
 * @property {SomeSections} sections
 * @property {number | null} draft_id
 * @property {string[]} confirmed
 * @property {Communication | Record<string, never>} communication
 * @property {string[]} not_critical
 * @property {string} request_key
 * @property {Measurement[]} measurements
 */

/**
 * @typedef {Record<DraftedSection | "model" | "created_at", string>} DraftText
 *
 * @typedef {object} ReportHistory
 * @property {DraftText | null} draft the first
 * @property {DraftText[]} redrafts
 * @property {Revision[]} revisions
 *
 * @typedef {Record<"created_at" | "actor" | "action" | "study" | "detail", string>} AuditEvent
 */

/**
 * @typedef {"agreed" | "missed" | "false" | "suggested" | "taken"} OutcomeKind
 * @typedef {{ name: string } & Record<OutcomeKind, number>} FindingOutcomes
 *
 * @typedef {object} DriftMeasure
 * @property {string} name `refusals`, `corrections`, or the concept whose mean probability it is
 * @property {number} calibrated
 * @property {number | null} recent
 * @property {number} studies
 * @property {"steady" | "higher" | "lower" | "too few"} verdict
 *
 * @typedef {{ model: string, calibrated_at: string, measures: DriftMeasure[] }} Drift
 *
 * @typedef {object} ModelInsights
 * @property {string} model
 * @property {number} signed
 * @property {number} unchanged
 * @property {number} median_word_edits
 * @property {number} corrections
 * @property {number} template_corrections
 * @property {number} suggested
 * @property {number} taken
 * @property {[bin: string, reports: number][]} word_edits
 * @property {FindingOutcomes[]} findings
 */

// Connections

/**
 * @typedef {"sr" | "dicom-pdf" | "overlay"} DicomKind
 *
 * @typedef {object} Delivery
 * @property {DicomKind} kind
 * @property {"waiting" | "sent" | "failed"} state
 * @property {boolean} is_addendum
 * @property {string} problem
 * @property {string | null} stored_at
 * @property {string | null} tried_at
 */

/**
 * @typedef {object} ConnectionSummary
 * @property {number} waiting
 * @property {number} delayed
 * @property {number} failed
 * @property {number} turned_away
 * @property {string[]} problems
 */

/**
 * @typedef {object} ConnectionDetails
 * @property {string | null} receiver
 * @property {string[]} senders
 * @property {string | null} folder
 * @property {string | null} pacs
 * @property {DicomKind[]} pacs_gets
 * @property {"all" | "received" | "none"} auto_send
 * @property {(Delivery & { name: string })[]} unsent
 * @property {({ id: number } & Record<"created_at" | "source" | "name" | "reason", string>)[]} rejections
 *
 * @typedef {ConnectionSummary & ConnectionDetails} ConnectionStatus
 */

export {};
