package broker

// settling returns the entries that settle a delivery, for one record.
func (b *Broker) settling(d *Delivery, o Outcome) []*proposal {
	return append(make([]*proposal, 0, 3), newProposal(d.settlement(o)))
}
