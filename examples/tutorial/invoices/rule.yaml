reconciliations:
  receivables:
    within: 30d
    sources:
      invoices:
        subject: receivables.invoices
        id: invoice
        fields: {number: invoice, party: customer, amount: total}
      bank:
        subject: receivables.bank
        fields: {text: Details, party: Payer, amount: Amount}
    compare:
      amount:
        type: decimal
        allow: [{name: discount, source: bank, short_by: 2%}]
    pair:
      - {name: by-number, same: [party], mentions: {bank.text: invoices.number}}
      - {name: by-amount, same: [party, amount], after: 3d}
      - {name: by-sum, same: [party], adds_up: amount, after: 3d}
