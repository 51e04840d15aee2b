<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08">
<BkToCstmrStmt><GrpHdr><MsgId>M-1</MsgId></GrpHdr>
<Stmt><Id>S-12</Id><ElctrncSeqNb>12</ElctrncSeqNb>
  <Acct><Id><Othr><Id>4455667</Id></Othr></Id><Ccy>EUR</Ccy></Acct>
  <Bal><Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">500.00</Amt><CdtDbtInd>CRDT</CdtDbtInd><Dt><Dt>2025-03-14</Dt></Dt></Bal>
  <Bal><Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">1715.40</Amt><CdtDbtInd>CRDT</CdtDbtInd><Dt><Dt>2025-03-14</Dt></Dt></Bal>
  <TxsSummry><TtlNtries><NbOfNtries>3</NbOfNtries><Sum>1299.60</Sum><TtlNetNtry><Amt>1215.40</Amt><CdtDbtInd>CRDT</CdtDbtInd></TtlNetNtry></TtlNtries></TxsSummry>
  <Ntry><NtryRef>1</NtryRef><Amt Ccy="EUR">42.1</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>
    <BookgDt><DtTm>2025-03-14T00:30:00+01:00</DtTm></BookgDt><ValDt><Dt>2025-03-17</Dt></ValDt><AcctSvcrRef>B-1</AcctSvcrRef>
    <NtryDtls><TxDtls><Refs><EndToEndId>R-101</EndToEndId></Refs>
      <RltdPties><Dbtr><Pty><Nm>Ourselves</Nm></Pty></Dbtr><Cdtr><Pty><Nm>Pen &amp; Ink</Nm></Pty></Cdtr><CdtrAcct><Id><IBAN>DE02120300000000202051</IBAN></Id></CdtrAcct></RltdPties>
      <RmtInf><Ustrd>Paper</Ustrd><Ustrd>for Zoë</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry>
  <Ntry><NtryRef>2</NtryRef><Amt Ccy="EUR">1250.00</Amt><CdtDbtInd>CRDT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>
    <BookgDt><Dt>2025-03-14</Dt></BookgDt><AcctSvcrRef>B-2</AcctSvcrRef>
    <NtryDtls><Btch><PmtInfId>R-102</PmtInfId></Btch>
      <TxDtls><Refs><EndToEndId>NOTPROVIDED</EndToEndId></Refs><Amt Ccy="EUR">1000</Amt><RltdPties><Dbtr><Pty><Nm>Ann</Nm></Pty></Dbtr></RltdPties><RmtInf><Strd><CdtrRefInf><Ref>RF18 5390</Ref></CdtrRefInf></Strd></RmtInf></TxDtls>
      <TxDtls><Refs><EndToEndId>E-2</EndToEndId></Refs><Amt Ccy="USD">270</Amt><AmtDtls><TxAmt><Amt Ccy="EUR">250</Amt></TxAmt></AmtDtls><RltdPties><Dbtr><Pty><Nm>Bob</Nm></Pty></Dbtr></RltdPties></TxDtls>
    </NtryDtls><AddtlNtryInf>Fees</AddtlNtryInf></Ntry>
  <Ntry><NtryRef>3</NtryRef><Amt Ccy="EUR">7.50</Amt><CdtDbtInd>CRDT</CdtDbtInd><RvslInd>true</RvslInd><Sts><Cd>BOOK</Cd></Sts>
    <BookgDt><Dt>2025-03-14</Dt></BookgDt><AcctSvcrRef>B-3</AcctSvcrRef>
    <NtryDtls><TxDtls><Refs><EndToEndId>R-99</EndToEndId></Refs><RltdPties><Dbtr><Pty><Nm>Ourselves</Nm></Pty></Dbtr><Cdtr><Pty><Nm>Gone Ltd</Nm></Pty></Cdtr></RltdPties></TxDtls></NtryDtls></Ntry>
</Stmt></BkToCstmrStmt></Document>
