package cli

import "github.com/spf13/cobra"

// languageTopic is "tidings help language". A test parses each line that is
// indented by four spaces.
func languageTopic() *cobra.Command {
	return &cobra.Command{
		Use:     "language",
		Short:   "A summary of the filter language",
		Example: "  tidings language",
		Long: `A filter is a row of predicates, which must all hold for one publication.
Braces group a choice, and # starts a comment.
    [city, eq, Toronto][severity, >, 2]
    [image, eq, sh] {[user, eq, root] || [parent, eq, nginx]} not {[env, eq, test]}
    [path, like, (*.exe, *.dll)]  # any item of the list will do

  Operators  eq neq in < <= > >= str-prefix str-suffix str-contains like matches
             eq-ignore-case str-lt str-le str-gt str-ge cidr before after has
             topic-filter isPresent isAbsent

A reading converts a value before it is tested. The name * is every value.
    [lower(*), str-contains, mimikatz]
    [number(status), >=, 500][hour(ts, 'Asia/Tokyo'), <, 9]
    [extract(line, 'from (\S+)'), cidr, 10.0.0.0/8]

  Readings   lower number text length first json extract time hour weekday

A pattern joins different publications by their variables: -> in order, && in
any order, * N times over. ! marks one that must not come.
    [class, eq, order][id, eq, $O] -> ![class, eq, payment][order, eq, $O] within 15m
    ![type, eq, mfa][user, eq, $U] -> [type, eq, login][user, eq, $U] within 5m
    [price, eq, $P] -> [price, >=, $P * 1.05] within 10d once
    [ok, eq, false][ip, eq, $IP] * 5 within 1m quiet 10m

"having" matches each time that a condition on a window turns true.
    [ip, eq, $IP][user, eq, $U] having distinct($U) >= 20 per $IP within 10m

  Aggregates count distinct sum avg min max oldest

"by" takes the time from the publications, and its "per" gives each source a clock.
    [host, eq, $H] having count() < 10 per $H within 5m by ts per $H late 30s`,
	}
}
