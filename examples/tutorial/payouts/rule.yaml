reconciliations:
  payouts:
    sources:
      provider:
        key: payout
        expect: many
        id: transaction
        fields: {payout: payout, date: paid_on, amount: {sum: [gross, {product: [fee, -1]}]}}
      bank:
        where: {Details: {prefix: CARDWAY}}
        fields: {text: Details, date: Date, amount: Amount}
    compare:
      amount:
        type: decimal
        allow: [{name: bank-fee, source: bank, short_by: 0.25}]
    pair:
      - {name: by-payout, mentions: {bank.text: provider.payout}}
      - {name: by-amount, same: [amount], near: {date: [0d, 5d]}}
