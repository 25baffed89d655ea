title: Anomalies among the training rows
description: >-
  Every fourth of the 200 MacrOData sets, in order of name: those that the ensemble was not
  developed on. The anomalies that are mixed in leave the test, so every level tests the same rows.
  Every detector has its default parameters.
repeats: 1
max_train_rows: 2000
prepare: [standardise]
threshold: mean-std  # Unlike a false-alarm rate, this holds out no training rows.
metric: roc_auc
reference: ensemble
sweep: {contamination: [0, 0.02, 0.05]}
detectors: [ensemble, knn, lof, kde, iforest, ebfdd, ocsvm]
scenarios:
  odd-AmusementParkSafety: {file: oddbench/AmusementParkSafety.npz}
  odd-BacillusEvolution: {file: oddbench/BacillusEvolution.npz}
  odd-BirdAudioAnomaly: {file: oddbench/BirdAudioAnomaly.npz}
  odd-BuildingInspections: {file: oddbench/BuildingInspections.npz}
  odd-CellMorphology: {file: oddbench/CellMorphology.npz}
  odd-CodeSurvival: {file: oddbench/CodeSurvival.npz}
  odd-CustomerComplaintResponse: {file: oddbench/CustomerComplaintResponse.npz}
  odd-DialogueIllocution: {file: oddbench/DialogueIllocution.npz}
  odd-EntityAnomaly: {file: oddbench/EntityAnomaly.npz}
  odd-FinanceJobCategories: {file: oddbench/FinanceJobCategories.npz}
  odd-GameGathering: {file: oddbench/GameGathering.npz}
  odd-GeospatialInvestigation: {file: oddbench/GeospatialInvestigation.npz}
  odd-HomicideCircumstance: {file: oddbench/HomicideCircumstance.npz}
  odd-HuntingCriteria: {file: oddbench/HuntingCriteria.npz}
  odd-KidneyDisease: {file: oddbench/KidneyDisease.npz}
  odd-LoanRepaymentTerms: {file: oddbench/LoanRepaymentTerms.npz}
  odd-MobileMoneyTransactions: {file: oddbench/MobileMoneyTransactions.npz}
  odd-NFLPerformanceAnomalies: {file: oddbench/NFLPerformanceAnomalies.npz}
  odd-NewsCheckFrequency: {file: oddbench/NewsCheckFrequency.npz}
  odd-PhotoAnomalyDetection: {file: oddbench/PhotoAnomalyDetection.npz}
  odd-PriceValidation: {file: oddbench/PriceValidation.npz}
  odd-RealEstateProperties: {file: oddbench/RealEstateProperties.npz}
  odd-RiskVulnerability: {file: oddbench/RiskVulnerability.npz}
  odd-SecurityIncidentCategorization: {file: oddbench/SecurityIncidentCategorization.npz}
  odd-StimuliNorming: {file: oddbench/StimuliNorming.npz}
  odd-SubscriptionFraud: {file: oddbench/SubscriptionFraud.npz}
  odd-TextMessageSpam: {file: oddbench/TextMessageSpam.npz}
  odd-TranslationWorkflow: {file: oddbench/TranslationWorkflow.npz}
  odd-WaterQualityCarbon: {file: oddbench/WaterQualityCarbon.npz}
  odd-WorkOvertimePatterns: {file: oddbench/WorkOvertimePatterns.npz}
  ovr-National_Health_and_Nutrition_Health_Survey: {file: ovrbench/National_Health_and_Nutrition_Health_Survey.npz}
  ovr-batch-1025_part-7_i3443: {file: ovrbench/batch-1025_part-7_i3443.npz}
  ovr-batch-1195_part-6_i645: {file: ovrbench/batch-1195_part-6_i645.npz}
  ovr-batch-2052_part-6_i53: {file: ovrbench/batch-2052_part-6_i53.npz}
  ovr-batch-2272_part-0_i3903: {file: ovrbench/batch-2272_part-0_i3903.npz}
  ovr-batch-2541_part-3_i915: {file: ovrbench/batch-2541_part-3_i915.npz}
  ovr-batch-2826_part-0_i15171: {file: ovrbench/batch-2826_part-0_i15171.npz}
  ovr-batch-2874_part-4_i4492: {file: ovrbench/batch-2874_part-4_i4492.npz}
  ovr-batch-3041_part-0_i1068: {file: ovrbench/batch-3041_part-0_i1068.npz}
  ovr-batch-3072_part-2_i6477: {file: ovrbench/batch-3072_part-2_i6477.npz}
  ovr-batch-3143_part-1_i4251: {file: ovrbench/batch-3143_part-1_i4251.npz}
  ovr-batch-3176_part-1_i8349: {file: ovrbench/batch-3176_part-1_i8349.npz}
  ovr-batch-3337_part-1_i267: {file: ovrbench/batch-3337_part-1_i267.npz}
  ovr-batch-3511_part-1_i6210: {file: ovrbench/batch-3511_part-1_i6210.npz}
  ovr-batch-3700_part-5_i3372: {file: ovrbench/batch-3700_part-5_i3372.npz}
  ovr-batch-3726_part-1_i14391: {file: ovrbench/batch-3726_part-1_i14391.npz}
  ovr-batch-4096_part-7_i4127: {file: ovrbench/batch-4096_part-7_i4127.npz}
  ovr-batch-4259_part-5_i4516: {file: ovrbench/batch-4259_part-5_i4516.npz}
  ovr-delta_ailerons: {file: ovrbench/delta_ailerons.npz}
  ovr-wine: {file: ovrbench/wine.npz}
