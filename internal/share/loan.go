package share

// A Loan is a part of an account that one short task has, such as a reply while it is being sent.
// Nobody waits for one: the more that is out, the smaller the next is. It is for one goroutine.
type Loan struct {
	account *Account
	taken   int64
}

// Loan returns one that has nothing yet.
func (a *Account) Loan() Loan { return Loan{account: a} }

// Room returns how much the task should take: half of what is free, but from least to most.
func (l *Loan) Room(least, most int) int {
	return int(min(max((l.account.Limit()-l.account.Used())/2, int64(least)), int64(most)))
}

// Set says how much the task has. It must end with 0. That does nothing to the zero Loan.
func (l *Loan) Set(amount int) {
	if change := int64(amount) - l.taken; change != 0 {
		l.taken += change
		l.account.Add(change)
	}
}
