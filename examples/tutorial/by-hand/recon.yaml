reconciliations:
  rent:
    within: 2s
    sources:
      due: {subject: rent.due, id: id, fields: {amount: amount, name: tenant}}
      bank: {subject: rent.bank, id: id, fields: {amount: amount, name: payer}}
    compare: {amount: {type: decimal}}
    pair:
      - {name: exact, same: [name, amount]}
      - {name: any-payer, same: [amount], then: suggest}
