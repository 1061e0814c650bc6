package messages

import "reflect"

// Method names an RPC. It is the last token of the RPC's subject.
type Method string

// The RPCs.
const (
	MethodSelectDestinations Method = "select_destinations"
	MethodRelease            Method = "release"
	MethodUpdateAggregates   Method = "update_aggregates"
	MethodDeleteAggregate    Method = "delete_aggregate"
	MethodUpdateService      Method = "update_service"
	MethodDeleteNode         Method = "delete_node"
	MethodHosts              Method = "hosts"
	MethodClaims             Method = "claims"
	MethodAggregates         Method = "aggregates"
	MethodDescribeInstances  Method = "describe_instances"
	MethodInstances          Method = "instances"
	MethodJournalStatus      Method = "journal_status"
	MethodUpgradeJournal     Method = "upgrade_journal"
	MethodReserve            Method = "reserve"
	MethodUnreserve          Method = "unreserve"
	MethodReservations       Method = "reservations"
)

// ChangeIDHeader is the NATS header that holds a change's id. Of the tries that
// carry one id and the same content, only the first to reach the journal takes effect.
const ChangeIDHeader = "Novasched-Change-Id"

// NewIDHeader promises, with any value, that a request's id was made up for it, and is never sent
// with other content. A router then need not look for the id in a cell of which it knows nothing.
const NewIDHeader = "Novasched-New-Id"

// methodRow says what an RPC's payload is, and whether it is a change, which takes a change id.
type methodRow struct {
	method  Method
	payload reflect.Type
	change  bool
}

var methodTable = []methodRow{
	{method: MethodSelectDestinations, payload: reflect.TypeFor[*Request]()},
	{method: MethodRelease, payload: reflect.TypeFor[*Release](), change: true},
	{method: MethodUpdateAggregates, payload: reflect.TypeFor[*UpdateAggregates](), change: true},
	{method: MethodDeleteAggregate, payload: reflect.TypeFor[*DeleteAggregate](), change: true},
	{method: MethodUpdateService, payload: reflect.TypeFor[*UpdateService](), change: true},
	{method: MethodDeleteNode, payload: reflect.TypeFor[*DeleteNode](), change: true},
	{method: MethodHosts, payload: reflect.TypeFor[*Query]()},
	{method: MethodClaims, payload: reflect.TypeFor[*Query]()},
	{method: MethodAggregates, payload: reflect.TypeFor[*AggregatesQuery]()},
	{method: MethodDescribeInstances, payload: reflect.TypeFor[*DescribeInstances](), change: true},
	{method: MethodInstances, payload: reflect.TypeFor[*InstancesQuery]()},
	{method: MethodJournalStatus, payload: reflect.TypeFor[*JournalQuery]()},
	{method: MethodUpgradeJournal, payload: reflect.TypeFor[*UpgradeJournal](), change: true},
	{method: MethodReserve, payload: reflect.TypeFor[*Reserve](), change: true},
	{method: MethodUnreserve, payload: reflect.TypeFor[*Unreserve](), change: true},
	{method: MethodReservations, payload: reflect.TypeFor[*ReservationsQuery]()},
}

// Methods lists every RPC.
func Methods() []Method {
	methods := make([]Method, len(methodTable))
	for i, row := range methodTable {
		methods[i] = row.method
	}
	return methods
}

// NewPayload returns a pointer to the zero message that the method takes, and
// says whether that is a change. An unknown method gives nil.
func (m Method) NewPayload() (message any, change bool) {
	for _, row := range methodTable {
		if row.method == m {
			return reflect.New(row.payload.Elem()).Interface(), row.change
		}
	}
	return nil, false
}

// MethodOfChange returns the method that takes this change, or "" if the message is none.
func MethodOfChange(message any) Method {
	for _, row := range methodTable {
		if row.change && row.payload == reflect.TypeOf(message) {
			return row.method
		}
	}
	return ""
}
